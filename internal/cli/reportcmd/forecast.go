package reportcmd

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"sheaf/client"
	"sheaf/internal/cli/kit"
	"sheaf/internal/console"
)

func (a *app) forecastCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "forecast", Short: "Show how many workers are expected in the coming day", Args: kit.NoArgs,
		Long: `Show how many workers and slots are expected to be connected and free of their owners,
hour by hour for the coming day. The forecast is learned from up to five weeks of this
grid's past. About 80% of outcomes should lie in the ranges.`,
		Example: "  sheaf forecast",
	}
	return a.Reporting(a.WithClient(command, func(ctx context.Context, c *client.Client, _ []string) error {
		f, err := c.Forecast(ctx)
		switch {
		case err != nil:
			return err
		case a.JSON:
			return a.PrintJSON(f)
		case f.History == 0 && !slices.ContainsFunc(f.Points, func(p client.ForecastPoint) bool { return p.Workers.Mean > 0 }):
			a.Note("no worker has been available yet, so there is nothing to forecast from; start one with `sheaf worker start --join \"$(sheaf token worker)\"`")
		default:
			a.printOutlook(f.Points)
			a.Printf("\n%s", forecastBasis(f))
		}
		return nil
	}))
}

func (a *app) printOutlook(points []client.ForecastPoint) {
	var rows [][]string
	var slots []client.Band
	most := 0.0
	for i, p := range points {
		at := p.At.Local()
		when := at.Format("Mon 15:04")
		if i == 0 {
			when = "now"
		} else if at.Minute() >= 30 {
			continue
		}
		rows = append(rows, []string{when, bandText(p.Workers), bandText(p.Slots)})
		slots, most = append(slots, p.Slots), max(most, math.Round(p.Slots.High))
	}
	// The chart takes what the widest figures leave of the line.
	figures := len("Mon 15:04") + 2*(max(len(bandText(client.Band{Mean: most, Low: most - 1, High: most})), len("WORKERS"))+2) + 2
	width := min(max(cmp.Or(a.Columns(console.Stdout), 80)-figures, 10), 40)
	table := a.Table("TIME", "WORKERS", "SLOTS", "")
	for i, row := range rows {
		table.Row(append(row, a.bandBar(slots[i], most, width))...)
	}
	table.End()
	a.Printf("\nSlots: █ likely at least, ▒ expected, ░ possible. Ranges are 80%% sure.\n")
}

func bandText(b client.Band) string {
	if math.Round(b.Low) == math.Round(b.High) {
		return fmt.Sprintf("%.0f", math.Round(b.Mean))
	}
	return fmt.Sprintf("%.0f (%.0f-%.0f)", math.Round(b.Mean), math.Round(b.Low), math.Round(b.High))
}

// bandBar draws whole slots, as bandText writes them, so that equal figures get equal bars.
func (a *app) bandBar(b client.Band, most float64, width int) string {
	cells := func(value float64) int { return int(math.Round(math.Round(value) / max(most, 1) * float64(width))) }
	low, mean, high := cells(b.Low), cells(b.Mean), cells(b.High)
	return a.Out.Paint(console.Green, strings.Repeat("█", max(low, 0))+strings.Repeat("▒", max(mean-low, 0))+strings.Repeat("░", max(high-mean, 0)))
}

func forecastBasis(f *client.Forecast) string {
	const day = 24 * time.Hour
	history := f.History.Duration()
	text := "History:     " + console.Duration(history)
	switch {
	case history < 2*day:
		text += "; a daily rhythm takes 2 days to show"
	case history < 14*day:
		text += "; a weekly rhythm takes 2 weeks to show"
	}
	if len(f.Forecasters) == 0 {
		return text + "\nForecaster:  the present, until a worker has left and 30 minutes are on record\n"
	}
	text += "\nForecaster:  auto, blending " + weightsText(f.Forecasters)
	if f.HourError == nil || f.DayError == nil {
		return text + "\nPast error:  not known yet\n"
	}
	return text + fmt.Sprintf("\nPast error:  %.1f workers an hour ahead, %.1f a day ahead (root mean square)\n", *f.HourError, *f.DayError)
}

// weightsText lists the weights that matter, the largest first.
func weightsText(weights map[string]float64) string {
	var parts []string
	for _, name := range slices.SortedFunc(maps.Keys(weights), func(a, b string) int {
		return cmp.Or(cmp.Compare(weights[b], weights[a]), cmp.Compare(a, b))
	}) {
		if weights[name] >= 0.005 {
			parts = append(parts, fmt.Sprintf("%s %.0f%%", console.Inert(name), 100*weights[name]))
		}
	}
	return strings.Join(parts, ", ")
}
