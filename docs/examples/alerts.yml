# Prometheus alert rules for ringq's metrics. The thresholds are a start: set them to your needs.
groups:
  - name: ringq
    rules:
      - alert: RingqTaskOverdue
        expr: ringq_tasks_overdue > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A task is past its watchdog limit. The log has its backtrace.
      - alert: RingqQueueStalled
        expr: >-
          ringq_queue_oldest_wait_seconds > 60
          and rate(ringq_queue_tasks_finished_total[2m]) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Queue {{ $labels.queue }} has due work, and finishes none.
      - alert: RingqBacklogOld
        expr: ringq_queue_oldest_wait_seconds > 10
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Work in queue {{ $labels.queue }} waits for over 10 s.
      - alert: RingqLatencyHigh
        expr: >-
          histogram_quantile(0.99, rate(ringq_queue_wait_seconds_bucket{class=~"user_.*|deadline_request"}[5m]))
          > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Urgent queue {{ $labels.queue }} starts over 1% of its work more than 250 ms late.
      - alert: RingqSubmitsRefused
        expr: rate(ringq_queue_tasks_refused_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Queue {{ $labels.queue }} turns work away.
      - alert: RingqWorkFailing
        expr: >-
          sum without (outcome) (rate(ringq_queue_outcomes_total{outcome=~"failed|expired"}[5m]))
          > 0.05 * sum without (outcome) (rate(ringq_queue_outcomes_total[5m]))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of the units or jobs of {{ $labels.queue }} fail or expire.
      - alert: RingqClassStarved
        expr: >-
          rate(ringq_class_run_delay_seconds_total[5m]) > 4 * rate(ringq_class_cpu_seconds_total[5m])
          and ringq_class_oldest_wait_seconds > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Class {{ $labels.class }} waits for a CPU over four times as long as it runs.
      - alert: RingqManyWorkers
        expr: sum without (state) (ringq_class_workers) > 1000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Class {{ $labels.class }} has over 1,000 threads.
      - alert: RingqTooManyNames
        expr: rate(ringq_queue_tasks_submitted_total{queue="(other)"}[5m]) > 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: There are too many queue names for each to have its own series.
