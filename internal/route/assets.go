package route

import (
	"github.com/belay/belay/internal/control/asset"
	"github.com/belay/belay/internal/control/capture"
)

// Uploaded files and captured results. UploadAsset and Attach take a multipart form.
var (
	UploadAsset     = Post[None, asset.Asset](company + "/assets")
	ListAssets      = List[asset.Asset](company + "/assets")
	GetAsset        = Get[asset.Asset]("/api/assets/{assetId}")
	DeleteAsset     = Delete[asset.Asset]("/api/assets/{assetId}")
	GetAssetContent = Get[Stream]("/api/assets/{assetId}/content")

	Attach           = Post[asset.AttachmentDraft, asset.Attachment](company + "/issues/{issueId}/attachments")
	ListAttachments  = List[asset.Attachment](company + "/issues/{issueId}/attachments")
	GetAttachment    = Get[asset.Attachment]("/api/attachments/{id}")
	DeleteAttachment = Delete[asset.Attachment]("/api/attachments/{id}")

	GetCaptureUsage = Get[capture.Usage]("/api/runs/{id}/capture-usage")
)
