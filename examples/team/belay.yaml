# yaml-language-server: $schema=../../docs/belay.schema.json
# Copy this folder's files to the top of a repository; docs/guides/team.md has the steps.
version: 1

company:
  name: Example
  issuePrefix: EX

secrets: [OPENAI_API_KEY]

projects:
  - name: app
    repository: .
    check: sh test.sh # put your own test command here

skills:
  - key: testing
    folder: skills/testing
  - key: reviewing
    folder: skills/reviewing

x-codex: &codex
  provider: codex
  env:
    OPENAI_API_KEY: {secret: OPENAI_API_KEY}

agents:
  - name: implementer
    <<: *codex
    role: Writes the change and its test
    reportsTo: reviewer
    instructions: {file: agents/implementer.md}
    skills: [testing]

  - name: reviewer
    <<: *codex
    role: Reads a branch before a person does
    timeoutSeconds: 1800
    instructions: {file: agents/reviewer.md}
    skills: [reviewing, testing]

routines:
  - title: Cover one untested behaviour
    description: |
      Find one behaviour of this project that no test covers, and add a test for it.
      Change nothing else.
    assignee: implementer
    project: app
    triggers:
      - kind: cron
        cronExpression: 0 6 * * mon
        timezone: Europe/Berlin

budgets:
  - name: daily runs
    period: day
    limitRuns: 40
  - name: monthly tokens
    agent: implementer
    limitTokens: 50000000
