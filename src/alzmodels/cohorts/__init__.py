"""What is known about a cohort's tables: people, visits, ages, diagnoses, codes, and each cohort's layout."""
