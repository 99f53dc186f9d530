package agent

import (
	"cmp"
	"strings"
)

// A Provider is a cloud's service of models. Spaces separate the items of each list.
type Provider struct {
	// Variables are patterns of its credentials and settings. URLs give addresses, and Paths further files of credentials.
	Variables, URLs, Paths string
	// In Hosts, {} stands for each region or resource: those that the settings in Places name, and DefaultPlace.
	Hosts, Places, DefaultPlace string
	morePlaces                  func(*use) []string
	// addChosen adds the part of the store that is in use, if it can tell.
	addChosen func(*Needs, *use) bool
}

var (
	bedrock = Provider{
		Variables: "AWS_*",
		URLs:      "AWS_ENDPOINT_URL AWS_ENDPOINT_URL_BEDROCK* AWS_ENDPOINT_URL_STS AWS_ENDPOINT_URL_SSO*",
		Paths:     "AWS_CONFIG_FILE AWS_SHARED_CREDENTIALS_FILE AWS_WEB_IDENTITY_TOKEN_FILE AWS_CA_BUNDLE",
		Hosts: `bedrock-runtime.{}.amazonaws.com bedrock.{}.amazonaws.com sts.amazonaws.com sts.{}.amazonaws.com
			oidc.{}.amazonaws.com portal.sso.{}.amazonaws.com`,
		Places: "AWS_REGION AWS_DEFAULT_REGION *_AWS_REGION", DefaultPlace: "us-east-1", morePlaces: awsRegions,
		addChosen: addAWSProfile,
	}
	vertex = Provider{
		Variables: `GOOGLE_APPLICATION_CREDENTIALS GOOGLE_CLOUD_* GCLOUD_PROJECT CLOUDSDK_CONFIG CLOUD_ML_REGION
			VERTEX_REGION_* *_VERTEX_PROJECT_ID`,
		Paths: "GOOGLE_APPLICATION_CREDENTIALS CLOUDSDK_CONFIG",
		Hosts: `aiplatform.googleapis.com {}-aiplatform.googleapis.com aiplatform.us.rep.googleapis.com aiplatform.eu.rep.googleapis.com
			oauth2.googleapis.com sts.googleapis.com iamcredentials.googleapis.com`,
		Places: "CLOUD_ML_REGION GOOGLE_CLOUD_LOCATION VERTEX_REGION_*", DefaultPlace: "us-east5",
	}
	foundry = Provider{
		Variables: `ANTHROPIC_FOUNDRY_* AZURE_CLIENT_* AZURE_TENANT_ID AZURE_FEDERATED_TOKEN_FILE AZURE_AUTHORITY_HOST AZURE_CONFIG_DIR`,
		URLs:      "AZURE_AUTHORITY_HOST",
		Paths:     "AZURE_CONFIG_DIR AZURE_FEDERATED_TOKEN_FILE AZURE_CLIENT_CERTIFICATE_PATH",
		Hosts:     "{}.services.ai.azure.com login.microsoftonline.com",
		Places:    "ANTHROPIC_FOUNDRY_RESOURCE",
	}
)

// awsRegions returns the regions of the user's profiles, and of their single sign-on.
func awsRegions(u *use) (regions []string) {
	text := u.usersText(cmp.Or(u.env["AWS_CONFIG_FILE"], u.path("~/.aws/config")))
	for line := range strings.Lines(string(text)) {
		name, value, _ := strings.Cut(line, "=")
		if name := strings.TrimSpace(name); name == "region" || name == "sso_region" {
			regions = append(regions, strings.TrimSpace(value))
		}
	}
	return regions
}
