"""What every algorithm runs on: compilation, parallel work, parameter checks and errors."""
