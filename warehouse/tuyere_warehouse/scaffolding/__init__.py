"""`tuyere init`: inference of a plant's settings from its export files."""
