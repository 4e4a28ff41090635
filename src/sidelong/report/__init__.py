"""HTML reports. They read results and compute nothing."""
