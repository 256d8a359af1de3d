"""What each file format holds beyond what MNE reads of it."""
