"""All SQL, a module for each table or job."""
