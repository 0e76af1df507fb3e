# Example alerts for Prometheus. Name this file under rule_files.
groups:
  - name: interlock
    rules:
      - alert: InterlockQueueStalled
        expr: interlock_queue_stalled == 1
        labels: {severity: warning}
        annotations:
          summary: "Nothing has landed or been rejected in the queue {{ $labels.queue }} for its stall_after"
          description: "`interlock list` says what each request waits for."
      - alert: InterlockTrunkRed
        expr: interlock_trunk_red == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The trunk of the queue {{ $labels.queue }} fails by itself, so only a fix can land"
      - alert: InterlockQueueHeld
        expr: interlock_queue_held == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The queue {{ $labels.queue }} cannot reach its repository, forge or CI"
          description: "`interlock list` gives the cause."
