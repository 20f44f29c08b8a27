package codex

// OpenWithSystemDir is Open with another folder in place of /etc/codex.
var OpenWithSystemDir = open
