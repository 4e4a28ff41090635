"""The release, which every output file names."""

VERSION = "0.3.2"
