package provider

// Interactive returns the command that resumes run.Resume in the program's own interface for a person. The caller calls
// cleanUp once the command has ended, or after an error.
type Interactive func(run *Run) (command Command, cleanUp func(), err error)
