"""The pages and figures of ``adni_sde``."""
