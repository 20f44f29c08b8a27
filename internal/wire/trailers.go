package wire

// Trailers is the last paragraph of every commit that Belay makes of a run's work.
func Trailers(runID, contextDigest string) string {
	return "Belay-Run: " + runID + "\nBelay-Context: " + contextDigest
}
