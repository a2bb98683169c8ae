type Props<T> = { label: string; choices: [value: T, name: string][]; value: T; choose: (value: T) => void };

/** A few buttons, of which one is pressed. */
export function Switch<T>({ label, choices, value, choose }: Props<T>) {
  return (
    <div className="switch" role="group" aria-label={label}>
      {choices.map(([choice, name]) => (
        <button key={name} aria-pressed={choice === value} onClick={() => choose(choice)}>
          {name}
        </button>
      ))}
    </div>
  );
}
