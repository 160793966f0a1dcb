"""The web board. `site` and its libraries are imported only once a person asks for it."""
