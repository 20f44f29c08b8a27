version: "2"
sql:
  - engine: postgresql
    schema: migrations
    queries: queries
    gen:
      go:
        package: db
        out: db
        sql_package: database/sql
        omit_sqlc_version: true
        query_parameter_limit: 3
        initialisms: [id, api, url]
        rename: { sequel: PendingRetry }
        overrides:
          - db_type: text
            nullable: true
            go_type: { type: string, pointer: true }
          - column: connections.health
            go_type: github.com/belay/belay/internal/enum.Health
          - column: agents.status
            go_type: github.com/belay/belay/internal/enum.AgentStatus
          - column: annotation_threads.status
            go_type: github.com/belay/belay/internal/enum.ThreadStatus
          - column: approvals.status
            go_type: github.com/belay/belay/internal/enum.ApprovalStatus
          - column: approvals.scope
            go_type: github.com/belay/belay/internal/enum.ApprovalScope
          - column: budgets.status
            go_type: github.com/belay/belay/internal/enum.BudgetStatus
          - column: instruction_revisions.status
            go_type: github.com/belay/belay/internal/enum.RevisionStatus
          - column: interactions.status
            go_type: github.com/belay/belay/internal/enum.InteractionStatus
          - column: attempt_sets.status
            go_type: github.com/belay/belay/internal/enum.AttemptsStatus
          - column: evaluations.status
            go_type: github.com/belay/belay/internal/enum.EvaluationStatus
          - column: issues.status
            go_type: github.com/belay/belay/internal/enum.IssueStatus
          - column: issues.priority
            go_type: github.com/belay/belay/internal/enum.Priority
          - column: issues.work_mode
            go_type: github.com/belay/belay/internal/enum.WorkMode
          - column: routines.status
            go_type: github.com/belay/belay/internal/enum.RoutineStatus
          - column: routines.priority
            go_type: github.com/belay/belay/internal/enum.Priority
          - column: runs.role
            go_type: github.com/belay/belay/internal/enum.RunRole
          - column: runs.work_mode
            go_type: github.com/belay/belay/internal/enum.WorkMode
          - column: runs.status
            go_type: github.com/belay/belay/internal/enum.RunStatus
          - column: users.role
            go_type: github.com/belay/belay/internal/enum.UserRole
          - column: webhook_deliveries.status
            go_type: github.com/belay/belay/internal/enum.WebhookStatus
