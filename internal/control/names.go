package control

// CallTool is the tool through which a run that has very many calls those of its connections.
const CallTool = "call_tool"
