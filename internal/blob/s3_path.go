package blob

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/signer"
)

// belowPath sends S3 requests below the path of their endpoint, which the client cannot do. The signature covers the path, so
// each request is signed again.
type belowPath struct {
	path        string
	credentials *credentials.Credentials
	next        http.RoundTripper
}

// useEndpointPath sets the options for an endpoint that has a path. Some vendors show the endpoint with the bucket at its end,
// which is no part of it.
func useEndpointPath(options *minio.Options, endpoint *url.URL, bucket string) error {
	path := strings.TrimSuffix(strings.TrimRight(endpoint.Path, "/"), "/"+bucket)
	if path == "" {
		return nil
	}
	next, err := minio.DefaultTransport(options.Secure)
	options.BucketLookup, options.Transport = minio.BucketLookupPath, belowPath{path, options.Creds, next}
	return err
}

func (b belowPath) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.URL.Path, request.URL.RawPath = b.path+request.URL.Path, (&url.URL{Path: b.path}).EscapedPath()+request.URL.EscapedPath()
	// The header has the scope KEY/DATE/REGION/s3/aws4_request.
	if scope := strings.Split(request.Header.Get("Authorization"), "/"); len(scope) >= 5 {
		key, err := b.credentials.GetWithContext(nil)
		if err != nil {
			return nil, err
		}
		request = signer.SignV4(*request, key.AccessKeyID, key.SecretAccessKey, key.SessionToken, scope[len(scope)-3])
	}
	return b.next.RoundTrip(request)
}
