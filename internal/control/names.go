package control

// CallTool names the built-in tool through which a run calls its connections' tools when there are too many to list.
const CallTool = "call_tool"
