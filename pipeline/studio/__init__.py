"""A web page, on this machine only, for trying the models."""
