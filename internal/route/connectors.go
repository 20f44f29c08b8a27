package route

import "github.com/belay/belay/internal/control/install"

// Installed connectors, the interpreters that they run on, and the keys whose signatures are trusted.
var (
	ListConnectors    = List[install.Connector](company + "/connectors")
	CreateConnector   = Post[install.Draft, install.Connector](company + "/connectors")
	GetConnector      = Get[install.Connector]("/api/connectors/{id}")
	UpdateConnector   = Patch[install.Patch, install.Connector]("/api/connectors/{id}")
	DeleteConnector   = Delete[install.Connector]("/api/connectors/{id}")
	UpgradeConnector  = Post[install.Upgrade, install.Connector]("/api/connectors/{id}/upgrade")
	RollBackConnector = Post[None, install.Connector]("/api/connectors/{id}/rollback")
	RepairConnector   = Post[None, install.Connector]("/api/connectors/{id}/repair")

	ListRuntimes  = List[install.Runtime](company + "/connector-runtimes")
	CreateRuntime = Post[install.RuntimeDraft, install.Runtime](company + "/connector-runtimes")
	GetRuntime    = Get[install.Runtime]("/api/connector-runtimes/{id}")
	DeleteRuntime = Delete[install.Runtime]("/api/connector-runtimes/{id}")
	AcceptRuntime = Post[install.Acceptance, install.Runtime]("/api/connector-runtimes/{id}/accept")

	ListSigners  = List[install.Key](company + "/connector-keys")
	CreateSigner = Post[install.KeyDraft, install.Key](company + "/connector-keys")
	GetSigner    = Get[install.Key]("/api/connector-keys/{id}")
	DeleteSigner = Delete[install.Key]("/api/connector-keys/{id}")
)
