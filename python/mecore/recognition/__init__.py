"""Named methods, from clips to trained models: extraction, the cache, model files, spotting."""
