"""The default model: gather candidates, describe each as of the query, and rank them with trees."""
