"""Reading what users bring: tables, manifests, folders, images and annotations."""
