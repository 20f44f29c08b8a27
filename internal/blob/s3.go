package blob

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/belay/belay/internal/fault"
)

const (
	// partBytes is the size of one part of a multipart upload; Put buffers one part at a time. S3 allows at most 10,000
	// parts, which limits a blob to 78 GiB.
	partBytes  = 8 << 20
	s3Tries    = 3
	abortLimit = 10 * time.Second
)

// S3 is a Store in an S3 bucket.
type S3 struct {
	client         minio.Core
	bucket, prefix string
}

// NewS3 opens the store at s3://[KEY:SECRET@]BUCKET[/PREFIX][?endpoint=URL][&region=NAME]. If the URL has no key, it looks
// for credentials in AWS's environment variables, then in AWS's credentials file, and then, with auth=role, in the IAM role
// of the machine or pod.
func NewS3(ctx context.Context, address string) (*S3, error) {
	// No error may quote the URL, which can hold a secret.
	invalid := fault.New(fault.Usage,
		"BELAY_BLOB_URL is not valid; write it as s3://BUCKET/PREFIX?endpoint=https://HOST&region=NAME, with any key percent-encoded")
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "s3" || parsed.Host == "" || strings.Contains(parsed.Path, "@") {
		return nil, invalid
	}
	query := parsed.Query()
	endpoint, err := url.Parse(cmp.Or(query.Get("endpoint"), "https://s3.amazonaws.com"))
	if err != nil || endpoint.Host == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https" {
		return nil, invalid
	}
	for name := range query {
		if name != "endpoint" && name != "region" && name != "auth" {
			return nil, fault.New(fault.Usage, "BELAY_BLOB_URL has the unknown parameter %.30q; it takes endpoint, region and auth", name)
		}
	}
	options := &minio.Options{
		Creds:  credentialsFor(parsed.User, query.Get("auth") == "role"),
		Secure: endpoint.Scheme == "https", Region: query.Get("region"), MaxRetries: s3Tries,
	}
	if err := useEndpointPath(options, endpoint, parsed.Host); err != nil {
		return nil, err
	}
	client, err := minio.NewCore(endpoint.Host, options)
	if err != nil {
		return nil, invalid
	}
	s := &S3{client: *client, bucket: parsed.Host, prefix: strings.TrimPrefix(strings.Trim(parsed.Path, "/")+"/", "/")}
	if exists, err := client.BucketExists(ctx, s.bucket); err != nil {
		return nil, fault.New(fault.Unavailable, "cannot use the bucket %s at %s: %w; check BELAY_BLOB_URL and its key",
			s.bucket, endpoint.Host, err)
	} else if !exists {
		return nil, fault.New(fault.Usage, "there is no bucket %s at %s; create it, or correct BELAY_BLOB_URL", s.bucket, endpoint.Host)
	}
	return s, nil
}

func credentialsFor(user *url.Userinfo, role bool) *credentials.Credentials {
	if secret, given := user.Password(); given {
		return credentials.NewStaticV4(user.Username(), secret, "")
	}
	providers := []credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}}
	if role {
		providers = append(providers, &credentials.IAM{})
	}
	return credentials.NewChainCredentials(providers)
}

// Put implements Store. A blob smaller than partBytes is uploaded in one request, and uses only as much memory as its size.
func (s *S3) Put(ctx context.Context, key string, r io.Reader) (int64, error) {
	if err := checkKey(key); err != nil {
		return 0, err
	}
	var part bytes.Buffer
	next := func() error {
		part.Reset()
		_, err := part.ReadFrom(io.LimitReader(contextReader{ctx, r}, partBytes))
		return err
	}
	if err := next(); err != nil {
		return 0, err
	}
	if size := int64(part.Len()); size < partBytes {
		_, err := s.client.PutObject(ctx, s.bucket, s.prefix+key, bytes.NewReader(part.Bytes()),
			size, md5Of(part.Bytes()), "", minio.PutObjectOptions{DisableContentSha256: true})
		return size, s.failure(ctx, key, err)
	}
	return s.putParts(ctx, key, &part, next)
}

func (s *S3) putParts(ctx context.Context, key string, part *bytes.Buffer, next func() error) (size int64, err error) {
	upload, err := s.client.NewMultipartUpload(ctx, s.bucket, s.prefix+key, minio.PutObjectOptions{})
	if err != nil {
		return 0, s.failure(ctx, key, err)
	}
	defer func() {
		if err != nil {
			aborting, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortLimit)
			defer cancel()
			// If this fails, only a lifecycle rule on the bucket removes the parts.
			_ = s.client.AbortMultipartUpload(aborting, s.bucket, s.prefix+key, upload)
		}
	}()
	var parts []minio.CompletePart
	for part.Len() > 0 {
		sent, err := s.client.PutObjectPart(ctx, s.bucket, s.prefix+key, upload, len(parts)+1, bytes.NewReader(part.Bytes()), int64(part.Len()),
			minio.PutObjectPartOptions{Md5Base64: md5Of(part.Bytes()), DisableContentSha256: true})
		if err != nil {
			return 0, s.failure(ctx, key, err)
		}
		parts, size = append(parts, minio.CompletePart{PartNumber: sent.PartNumber, ETag: sent.ETag}), size+int64(part.Len())
		if err := next(); err != nil {
			return 0, err
		}
	}
	_, err = s.client.CompleteMultipartUpload(ctx, s.bucket, s.prefix+key, upload, parts, minio.PutObjectOptions{})
	return size, s.failure(ctx, key, err)
}

// md5Of returns the Content-MD5 value for data, which lets S3 reject an upload that was corrupted in transit.
func md5Of(data []byte) string {
	sum := md5.Sum(data)
	return base64.StdEncoding.EncodeToString(sum[:])
}

// Open implements Store.
func (s *S3) Open(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	if err := checkKey(key); err != nil {
		return nil, err
	}
	var options minio.GetObjectOptions
	switch {
	case offset < 0:
		return nil, fmt.Errorf("blob %s: the offset %d is negative", key, offset)
	case length == 0:
		_, err := s.Size(ctx, key)
		return http.NoBody, err
	case length > 0 && length <= math.MaxInt64-offset:
		options.Set("Range", fmt.Sprintf("bytes=%d-%d", offset, offset+length-1))
	case offset > 0:
		options.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	body, _, _, err := s.client.GetObject(ctx, s.bucket, s.prefix+key, options)
	if minio.ToErrorResponse(err).StatusCode == http.StatusRequestedRangeNotSatisfiable {
		return http.NoBody, nil
	} else if err != nil {
		return nil, s.failure(ctx, key, err)
	}
	return download{body, func(err error) error { return s.failure(ctx, key, err) }}, nil
}

// download wraps a response body, so that a broken connection is reported as ErrUnavailable and not as a damaged blob.
type download struct {
	io.ReadCloser
	failure func(error) error
}

func (d download) Read(p []byte) (int, error) {
	n, err := d.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = d.failure(err)
	}
	return n, err
}

// Size implements Store.
func (s *S3) Size(ctx context.Context, key string) (int64, error) {
	if err := checkKey(key); err != nil {
		return 0, err
	}
	info, err := s.client.StatObject(ctx, s.bucket, s.prefix+key, minio.StatObjectOptions{})
	return info.Size, s.failure(ctx, key, err)
}

// Delete implements Store.
func (s *S3) Delete(ctx context.Context, key string) error {
	if err := checkKey(key); err != nil {
		return err
	}
	if err := s.failure(ctx, key,
		s.client.RemoveObject(ctx, s.bucket, s.prefix+key, minio.RemoveObjectOptions{})); !errors.Is(err, ErrNotFound) {
		return err
	}
	return nil
}

// Walk implements Store.
func (s *S3) Walk(ctx context.Context, folder string, see func(key string) error) error {
	if err := checkKey(folder); err != nil {
		return err
	}
	for object := range s.client.ListObjectsIter(ctx, s.bucket, minio.ListObjectsOptions{Prefix: s.prefix + folder + "/", Recursive: true}) {
		if object.Err != nil {
			return s.failure(ctx, folder, object.Err)
		}
		if err := see(strings.TrimPrefix(object.Key, s.prefix)); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (s *S3) failure(ctx context.Context, key string, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case minio.ToErrorResponse(err).Code == minio.NoSuchKey:
		return fmt.Errorf("blob %s: %w", key, ErrNotFound)
	default:
		return fmt.Errorf("blob %s: %w: %w", key, ErrUnavailable, err)
	}
}
