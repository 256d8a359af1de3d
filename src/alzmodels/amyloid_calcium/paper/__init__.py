"""The paper's fit, as published."""
