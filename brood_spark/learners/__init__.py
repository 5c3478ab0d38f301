"""The learners, each with its parameters, its fitting and its fitted predictor."""
