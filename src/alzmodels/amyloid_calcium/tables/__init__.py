"""ADNI's tables as downloaded, CDISC's, and any long table by its column names."""
