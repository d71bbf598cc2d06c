package agent

// A worker on Windows refuses the attempts that need an agent, so only a user can ask for these.

func runAgent(string, []string) int { return complain("%v", errUnsupported) }

func runLauncher(string, []string) int { return complain("%v", errUnsupported) }
