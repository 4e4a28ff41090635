"""The replication of Zhang and others (2022). A default audit imports none of it."""
