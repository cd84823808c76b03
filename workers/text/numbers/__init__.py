"""No number changes value, none is dropped and none is made up."""
