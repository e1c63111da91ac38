"""Finding events in time: the parts behind `unburst.Localizer`."""
