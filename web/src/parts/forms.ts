import type { KeyboardEvent, SyntheticEvent } from "react";

/** A form's handlers. Ctrl or ⌘ with Enter submits it from a text area too. */
export const submitting = (submit: () => void) => ({
  onSubmit(event: SyntheticEvent) {
    event.preventDefault();
    submit();
  },
  onKeyDown(event: KeyboardEvent<HTMLFormElement>) {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    event.currentTarget.requestSubmit();
  },
});

/** Ties a field to a state. */
export const bound = (value: string, set: (value: string) => void) => ({
  value,
  onChange: (event: { target: { value: string } }) => set(event.target.value),
});
