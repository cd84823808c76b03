"""The dashboard's server and pages."""
