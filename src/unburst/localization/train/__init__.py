"""From labelled files to a model: plan, describe, mine, self-train, calibrate and validate."""
