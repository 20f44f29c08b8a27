#!/bin/sh
# Stands in for a model in `belay demo`. Its steps are fixed; the tools that it calls are real.
set -eu

echo "My task: $(head -n 1)"
echo "My skill says: $(tail -n 1 "$BELAY_SKILLS_DIR/demo-testing/SKILL.md")"
sh test.sh || true

belay tool report_progress '{"body": "greet.sh misspells Hello."}' >/dev/null
sed 's/Helo/Hello/' greet.sh >"$TMPDIR/greet.sh"
cat "$TMPDIR/greet.sh" >greet.sh
sh test.sh

belay tool finish_task '{"disposition": "done", "summary": "Corrected the spelling in greet.sh; the test passes."}' >/dev/null
