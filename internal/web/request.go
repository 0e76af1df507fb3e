package web

import (
	"context"
	"slices"

	"github.com/interlock/interlock/internal/queue"
	"github.com/interlock/interlock/internal/report"
)

type requestPage struct {
	report.Why
	// Log is nil until a build has held the request.
	Log *buildLog
}

func (p *requestPage) heading() heading {
	return heading{Template: "request", Title: string(p.Request.ID) + " " + visible(p.Request.Ref), Queue: p.Request.Queue, Live: true}
}

func (d *dashboard) requestPage(ctx context.Context, at place) (page, error) {
	why, err := d.service.Why(ctx, at.request())
	if err != nil {
		return nil, err
	}
	p := &requestPage{Why: why}
	if len(why.Builds) == 0 {
		return p, nil
	}
	// The log is of the build that was asked for; or else of the one that explains the state; or else of the latest.
	shown := &why.Builds[len(why.Builds)-1]
	for _, id := range []queue.BuildID{why.Request.Build, at.build} {
		if b := findBuild(why.Builds, id); b != nil {
			shown = b
		}
	}
	p.Log, err = d.readLog(ctx, at.queue, shown.ID, shown)
	return p, err
}

func findBuild(builds []report.Build, id queue.BuildID) *report.Build {
	if i := slices.IndexFunc(builds, func(b report.Build) bool { return b.ID == id }); i >= 0 {
		return &builds[i]
	}
	return nil
}
