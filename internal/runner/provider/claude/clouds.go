package claude

import (
	"cmp"

	"github.com/belay/belay/internal/runner/provider"
)

// modelVariables name the models under the ids that a platform has for them.
var modelVariables = []string{
	"ANTHROPIC_MODEL", "ANTHROPIC_DEFAULT_OPUS_MODEL", "ANTHROPIC_DEFAULT_SONNET_MODEL", "ANTHROPIC_DEFAULT_HAIKU_MODEL",
}

func clouds() []provider.Cloud { return []provider.Cloud{bedrock(), vertex(), foundry()} }

func bedrock() provider.Cloud {
	const url, skip, token, file = "ANTHROPIC_BEDROCK_BASE_URL", "CLAUDE_CODE_SKIP_BEDROCK_AUTH", "AWS_BEARER_TOKEN_BEDROCK",
		"AWS_SHARED_CREDENTIALS_FILE"
	return provider.Cloud{
		Title: "Amazon Bedrock", Switch: "CLAUDE_CODE_USE_BEDROCK",
		Secrets:  []string{token, "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"},
		Settings: append([]string{"AWS_REGION", "AWS_DEFAULT_REGION", "AWS_PROFILE", url, skip}, modelVariables...),
		Files:    []string{file, "AWS_CONFIG_FILE"},
		Needs:    [][]string{{token, "AWS_ACCESS_KEY_ID", file, skip}},
		URLs: func(env provider.Getenv) []string {
			region := cmp.Or(env("AWS_REGION"), env("AWS_DEFAULT_REGION"), "us-east-1")
			at := func(service string) string { return "https://" + service + "." + region + ".amazonaws.com" }
			return []string{cmp.Or(env(url), at("bedrock-runtime")), at("bedrock"), at("sts")}
		},
	}
}

func vertex() provider.Cloud {
	const url, skip, project, file = "ANTHROPIC_VERTEX_BASE_URL", "CLAUDE_CODE_SKIP_VERTEX_AUTH", "ANTHROPIC_VERTEX_PROJECT_ID",
		"GOOGLE_APPLICATION_CREDENTIALS"
	return provider.Cloud{
		Title: "Google Vertex AI", Switch: "CLAUDE_CODE_USE_VERTEX",
		Settings: append([]string{"CLOUD_ML_REGION", project, "GOOGLE_CLOUD_PROJECT", url, skip}, modelVariables...),
		Files:    []string{file},
		Needs:    [][]string{{project, "GOOGLE_CLOUD_PROJECT"}, {file, skip}},
		URLs: func(env provider.Getenv) []string {
			return append(provider.VertexURLs(cmp.Or(env("CLOUD_ML_REGION"), "us-east5")), env(url))
		},
	}
}

func foundry() provider.Cloud {
	const url, skip, resource, key = "ANTHROPIC_FOUNDRY_BASE_URL", "CLAUDE_CODE_SKIP_FOUNDRY_AUTH", "ANTHROPIC_FOUNDRY_RESOURCE",
		"ANTHROPIC_FOUNDRY_API_KEY"
	return provider.Cloud{
		Title: "Microsoft Foundry", Switch: "CLAUDE_CODE_USE_FOUNDRY",
		Secrets:  []string{key},
		Settings: append([]string{resource, url, skip}, modelVariables...),
		Needs:    [][]string{{resource, url}, {key, skip}},
		URLs: func(env provider.Getenv) []string {
			return []string{cmp.Or(env(url), "https://"+env(resource)+".services.ai.azure.com")}
		},
	}
}
