import { Component, type ReactNode } from "react";
import ReactMarkdown, { type Components } from "react-markdown";
import gfm from "remark-gfm";

/** A link to another site, or plain text where `href` is anything but http(s). */
export function Outside(props: { href?: string | null; className?: string; children?: ReactNode }) {
  const { href, ...rest } = props;
  if (!href || !/^https?:\/\//i.test(href)) return <span>{props.children}</span>;
  return <a href={href} target="_blank" rel="noreferrer" {...rest} />;
}

const COMPONENTS: Components = {
  a: ({ href, children }) => <Outside href={href}>{children}</Outside>,
  // Loading an image would send its address, which the model chose, to a stranger.
  img: ({ alt }) => <span className="muted">[image{alt && `: ${alt}`}]</span>,
  input: ({ checked }) => <input type="checkbox" checked={checked} disabled aria-label="Done" />,
};

/** Beyond this, parsing could hold up the page. */
const MAX_LENGTH = 50_000;

/** A class, since only a class can catch the parser's failure on absurd nesting. */
export class Markdown extends Component<{ text: string }, { failed: boolean }> {
  state = { failed: false };
  static getDerivedStateFromError = () => ({ failed: true });

  render() {
    const { text } = this.props;
    if (this.state.failed || text.length > MAX_LENGTH) return <p className="verbatim">{text}</p>;
    return (
      <div className="markdown">
        <ReactMarkdown remarkPlugins={[gfm]} components={COMPONENTS}>
          {text}
        </ReactMarkdown>
      </div>
    );
  }
}
