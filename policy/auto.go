package policy

import (
	"fmt"
	"strings"
)

// The thresholds of auto. One that has been crossed holds until the figure is back by a factor
// of hysteresis.
const (
	hysteresis = 1.5
	// Tasks shorter than briefTasks seconds gain less from planning than it costs.
	briefTasks = 1.0
	// Speeds, sizes and the risk of a worker leaving matter from these values on.
	mixedSpeeds = 0.1
	unevenSizes = 0.1
	notableRisk = 0.03
	// The end of a job is planned once it has at most endLoad tasks for each slot, and endTasks in all.
	endLoad  = 6
	endTasks = 2048
)

// auto is the default policy's trigger.
type auto struct{}

func (auto) Choose(s Situation) (string, string) {
	// Careful policies are kept on less evidence than it takes to choose them.
	give := 1.0
	if s.Current == "fit" || s.Current == "foresee" {
		give = hysteresis
	}
	mixed, risky := s.Heterogeneity*give > mixedSpeeds, s.Risk*give > notableRisk
	uneven := s.Job.Sized && s.Spread > unevenSizes
	ending := s.Load <= endLoad && s.Tasks <= endTasks || s.Current == "foresee" && s.Load <= endLoad*hysteresis && s.Tasks <= endTasks
	var causes []string
	if mixed {
		causes = append(causes, fmt.Sprintf("workers' speeds differ by %.0f%%", 100*s.Heterogeneity))
	}
	if risky {
		causes = append(causes, fmt.Sprintf("%.0f%% of workers may leave during a long task", 100*s.Risk))
	}
	because := strings.Join(causes, " and ")
	switch {
	case s.Job.Matched:
		return "application", "the job gives a category or weights"
	case s.Pool.Workers <= 1:
		return "queue", "there is only one worker to choose"
	case s.TaskTime > 0 && s.TaskTime*give < briefTasks:
		return "queue", "the tasks are too short for planning to pay"
	case s.Graph && s.Job.Sized && s.Tasks <= endTasks:
		return "foresee", "the tasks form a graph"
	case !mixed && !risky:
		return "queue", "the workers are alike and likely to stay"
	case ending && s.TaskTime > 0:
		return "foresee", "few tasks are left, and " + because
	case uneven || risky:
		return "fit", "many tasks are left, and " + because
	}
	return "queue", "no task is known to suit one worker better than another"
}
