package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/interlock/interlock/internal/api"
	"github.com/interlock/interlock/internal/config"
	"github.com/interlock/interlock/internal/queue"
	"github.com/interlock/interlock/internal/server"
)

func serveCommand() *cobra.Command {
	var path, format string
	var verbose bool
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the queues of a config file, with their dashboard and HTTP API",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			level := slog.LevelInfo
			if verbose {
				level = slog.LevelDebug
			}
			if err := queue.OneOf("log format", format, "text", "json"); err != nil {
				return err
			}
			options := &slog.HandlerOptions{Level: level}
			if format == "json" {
				return serve(cmd.Context(), path, slog.New(slog.NewJSONHandler(os.Stderr, options)))
			}
			return serve(cmd.Context(), path, slog.New(slog.NewTextHandler(os.Stderr, options)))
		},
	}
	cmd.Flags().StringVar(&path, "config", config.FileName, "the config `FILE`")
	cmd.Flags().BoolVar(&verbose, "verbose", false, "log each message between stages")
	cmd.Flags().StringVar(&format, "log-format", "text", "log each line as `text` or as json")
	return cmd
}

func serve(ctx context.Context, path string, logger *slog.Logger) (err error) {
	settings, err := config.Load(path)
	if err != nil {
		return err
	}
	address, err := net.ResolveTCPAddr("tcp", settings.Listen)
	if err != nil {
		return fmt.Errorf("listen: %w", err)
	}
	access, err := api.NewAccess(address, settings.Tokens)
	if err != nil {
		return err
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		// Another address would not help a second server on the same data.
		return cmp.Or(server.InUse(settings.Data), fmt.Errorf("%w; stop what has that address, or choose another with listen: in the config", err))
	}
	defer listener.Close()
	s, err := server.Open(ctx, server.Options{Config: settings, Logger: logger, Secrets: settings.SecretVariables()})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	if err := s.Start(ctx); err != nil {
		return err
	}

	failed, stop := serveHTTP(ctx, listener, s.Handler(access))
	defer stop()
	logger.Info("ready", "url", "http://"+listener.Addr().String(), "queues", len(settings.Queues), "data", settings.Data)
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	logger.Info("stopping; what is unfinished goes on at the next start")
	return nil
}

// serveHTTP serves until stop is called, which ends the live streams and gives other calls a moment to finish.
func serveHTTP(ctx context.Context, listener net.Listener, handler http.Handler) (_ <-chan error, stop func()) {
	const headerTimeout, drainTimeout = 10 * time.Second, 2 * time.Second
	ctx, endStreams := context.WithCancel(ctx)
	web := &http.Server{Handler: handler, ReadHeaderTimeout: headerTimeout, BaseContext: func(net.Listener) context.Context { return ctx }}
	failed := make(chan error, 1)
	go func() { failed <- web.Serve(listener) }()
	return failed, func() {
		endStreams()
		draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
		defer cancel()
		if web.Shutdown(draining) != nil {
			web.Close()
		}
	}
}
