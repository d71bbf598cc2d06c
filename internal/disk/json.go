package disk

import (
	"encoding/json"
	"fmt"
	"os"

	"sheaf/internal/codec"
)

// ReadJSON reads a file that holds an object with the field "version". It refuses a version above known by
// name, before it reads anything that such a one may have changed. The error for a file that is not there
// matches [os.ErrNotExist], and that for a damaged one ends with the remedy.
func ReadJSON(path string, known int, into any, remedy string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var head struct{ Version int }
	if err := json.Unmarshal(data, &head); err != nil {
		return Damaged(path, err, remedy)
	} else if err := codec.CheckVersion(path, head.Version, known); err != nil {
		return err
	} else if err := json.Unmarshal(data, into); err != nil {
		return Damaged(path, err, remedy)
	}
	return nil
}

// Damaged is the error for a file whose content makes no sense.
func Damaged(path string, cause error, remedy string) error {
	return fmt.Errorf("%s is damaged (%w): %s", path, cause, remedy)
}

// WriteJSON is [Ensure] for a value, which people can then read too.
func WriteJSON(path string, v any) error {
	data, err := json.MarshalIndent(v, "", "  ")
	if err != nil {
		return err
	}
	return Ensure(path, append(data, '\n'))
}
