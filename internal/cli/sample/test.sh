#!/bin/sh
got=$(sh greet.sh world)
if [ "$got" != "Hello, world!" ]; then
  echo "FAIL: got '$got', want 'Hello, world!'"
  exit 1
fi
echo "PASS"
