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
        overrides:
          - db_type: text
            nullable: true
            go_type: { type: string, pointer: true }
