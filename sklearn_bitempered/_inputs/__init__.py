"""What users pass in, checked. Each message names the cause and the cure."""
