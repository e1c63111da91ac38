"""Finding events and objects: the parts behind `unburst.Localizer`."""
