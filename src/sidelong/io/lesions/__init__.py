"""Lesions from mask pictures, label volumes, DICOM segmentations and shapes."""
