"""The posterior of an autoregression, its forecasts and the choice of its order."""
