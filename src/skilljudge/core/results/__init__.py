"""Result records, the run folder and the cache."""
