"""Event streams, and the null models that say how often their events would meet by chance."""
