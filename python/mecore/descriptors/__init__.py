"""From a clip to a vector. Each function describes exactly the clip that it is given."""
