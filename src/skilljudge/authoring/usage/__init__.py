"""`usage`: how skills are used in session logs. It needs no scenario, model or network."""
