# Made from deploy/prometheus/alerts.yml by deploy/generate.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: weft
spec:
  groups:
    - name: weft
      rules:
        # Dead pods may leave no target, and so no `up`. A job is weft's if it has served weft's metrics in the last
        # day, or by its name if it has never got that far.
        - alert: WeftDown
          expr: |
            group by (namespace, job) (last_over_time(weft_sched_procs[1d]) or up{job="weft"})
              unless on (namespace, job) weft_sched_procs
          for: 2m
          labels:
            severity: critical
          annotations:
            summary: No instance of {{ $labels.job }} answers.
            action: Read the pods' events and last logs, and roll back a recent release. If you removed the service, silence this for a day.

        - alert: WeftInstanceDown
          expr: up == 0 and on (namespace, job) weft_sched_procs
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: "{{ $labels.instance }} does not answer, although other instances of {{ $labels.job }} do."
            action: Read its events and its last log. It may be failing as it starts.

        # A pod that is replaced is a new instance, so a rollout does not count. Between two crashes there may be
        # nothing to scrape, hence the range in the last clause.
        - alert: WeftRestarting
          expr: |
            changes(process_start_time_seconds[1h]) > 1
              and on (namespace, job, instance) last_over_time(weft_sched_procs[1h])
          labels:
            severity: warning
          annotations:
            summary: "{{ $labels.instance }} has restarted {{ $value }} times in the last hour."
            action: Read the end of its previous log for a crash, and its events for an OOM kill or a failed liveness probe.

        # One tenant is being refused, and hardly anyone else. While this is pending or firing, the rules that mention
        # it ignore that tenant's effects, so it must come before them. The comparisons use a short window, because
        # rate() misses the start of a new tenant's series, and that error must pass before another alert fires.
        - alert: WeftNoisyTenant
          expr: |
            rate(weft_tenant_refusals_total{tenant!="other"}[5m]) > 1
              unless (
                sum by (namespace, job, instance) (rate(weft_http_refusals_total{cause=~"queue_time|threads"}[2m]))
                  - on (namespace, job, instance) group_right rate(weft_tenant_refusals_total[2m]) > 1)
              unless (
                sum by (namespace, job, instance) (rate(weft_http_requests_total{code="503"}[2m]))
                  - on (namespace, job, instance) group_right rate(weft_tenant_refusals_total[2m]) > 1)
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: "{{ $labels.instance }} refuses {{ $value | humanize }} requests a second from tenant {{ $labels.tenant }}, which asks for more than its share."
            action: Other tenants are not being refused. Ask this one to slow down, or raise its weight, or add replicas.

        - alert: WeftThrottled
          expr: rate(weft_cpu_throttled_periods_total[5m]) / rate(weft_cpu_periods_total[5m]) > 0.25
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: The kernel freezes {{ $labels.instance }} in {{ $value | humanizePercentage }} of CPU periods.
            action: Check that --pacing is on and --procs unset, then raise the CPU limit.

        - alert: WeftPaced
          expr: |
            rate(weft_sched_paced_seconds_total[5m]) > 0.25
              unless on (namespace, job, instance) ALERTS{alertname="WeftNoisyTenant"}
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: Work on {{ $labels.instance }} waits for CPU quota {{ $value | humanizePercentage }} of the time.
            action: Add replicas or raise the CPU limit.

        # A limit that is close to the number of processors needs little pacing, even when it is used up.
        - alert: WeftCpuNearLimit
          expr: |
            rate(process_cpu_seconds_total[5m]) / (weft_cpu_limit_cores > 0) > 0.9
              unless on (namespace, job, instance) ALERTS{alertname=~"WeftNoisyTenant|WeftPaced"}
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: "{{ $labels.instance }} uses {{ $value | humanizePercentage }} of its CPU limit."
            action: Add replicas or raise the CPU limit.

        - alert: WeftSchedulingSlow
          expr: histogram_quantile(0.99, rate(weft_sched_latency_seconds_bucket[5m])) > 0.05
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: One wake-up in a hundred on {{ $labels.instance }} waits over {{ $value | humanizeDuration }} to run.
            action: Add CPU if it is paced or has no idle processor; otherwise look for a busy node.

        # A burst of orphans that then end is no leak, so it is the floor that must rise.
        - alert: WeftOrphansGrowing
          expr: min_over_time(weft_fibers_orphaned[10m]) > min_over_time(weft_fibers_orphaned[10m] offset 10m)
          for: 30m
          labels:
            severity: warning
          annotations:
            summary: At least {{ $value }} fibers on {{ $labels.instance }} have outlived their requests, and more keep coming.
            action: Find where they start in weft_fibers_orphaned_by_site, and use weft::go or a weft::Timeout there.

        - alert: WeftThreadCap
          expr: rate(weft_sched_thread_waits_total[5m]) > 0 or weft_sched_threads / weft_sched_max_threads > 0.9
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: "{{ $labels.instance }} is running out of threads."
            action: Move blocking calls into weft::blocking, or raise --max-threads and the pod's pid limit.

        # Every exporter has these two metrics, hence the last clause.
        - alert: WeftDescriptorsLow
          expr: process_open_fds / process_max_fds > 0.8 and on (job, instance) weft_sched_procs
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: "{{ $labels.instance }} uses {{ $value | humanizePercentage }} of its descriptors."
            action: If connections explain it, add replicas or shorten --idle-timeout; otherwise a handler leaks them.

        - alert: WeftServerErrors
          expr: |
            sum by (namespace, job, route) (
              rate(weft_http_requests_total{code=~"5..", code!="503"}[5m])
                or (rate(weft_http_requests_total{code="503"}[5m])
                  unless on (namespace, job, instance) ALERTS{alertname="WeftNoisyTenant"}))
            / sum by (namespace, job, route) (
              rate(weft_http_requests_total{code!="503"}[5m])
                or (rate(weft_http_requests_total{code="503"}[5m])
                  unless on (namespace, job, instance) ALERTS{alertname="WeftNoisyTenant"}))
            > 0.05
          for: 5m
          labels:
            severity: critical
          annotations:
            summary: "{{ $value | humanizePercentage }} of requests for {{ $labels.route }} fail."
            action: Read the log for a 500, check the upstream for a 502 or 504, and roll back a recent release.

        # The other causes are the client's doing.
        - alert: WeftOverloaded
          expr: |
            rate(weft_http_refusals_total{cause=~"memory|connection_limit|descriptors|pool"}[5m]) > 1
              or (rate(weft_http_refusals_total{cause=~"queue_time|threads"}[5m]) > 1
                unless on (namespace, job, instance) ALERTS{alertname="WeftNoisyTenant"})
          for: 5m
          labels:
            severity: critical
          annotations:
            summary: "{{ $labels.instance }} turns away {{ $value | humanize }} clients a second, for {{ $labels.cause }}."
            action: Add replicas, or raise the limit that the cause names.

        - alert: WeftMemoryHigh
          expr: weft_memory_used_bytes / (weft_memory_limit_bytes > 0) > 0.7
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: "{{ $labels.instance }} uses {{ $value | humanizePercentage }} of its memory limit."
            action: See which route holds it in weft_http_memory_bytes, or else in /debug/pprof/heap.

        - alert: WeftCertificateExpiring
          expr: weft_tls_certificate_expiry_timestamp_seconds - time() < 7 * 86400
          for: 15m
          labels:
            severity: critical
          annotations:
            summary: The certificate of {{ $labels.instance }} expires in {{ $value | humanizeDuration }}.
            action: Renew it. If the files are new already, the log says why they were not loaded.
