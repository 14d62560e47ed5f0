import { Cell, isCodeCellModel } from '@jupyterlab/cells';

export interface IAttachment {
  label: string;
  /** Exactly what goes into the message. */
  text: string;
  /** What the text leaves out. */
  notice?: string;
  /** The variable's name, if it holds a DataFrame. */
  table?: string;
}

const COLOURS = /\u001b\[[0-9;]*m/g;

function fenced(text: string, language = ''): string {
  const runs = (text.match(/`+/g) ?? []).map(run => run.length + 1);
  const fence = '`'.repeat(Math.max(3, ...runs));
  return `${fence}${language}\n${text.trimEnd()}\n${fence}`;
}

export function sourceOf(cell: Cell | null): IAttachment | null {
  const source = cell?.model.sharedModel.getSource();
  if (!cell || !source?.trim()) {
    return null;
  }
  const language = cell.model.type === 'code' ? 'python' : '';
  return {
    label: `Cell: ${source.trim().split('\n')[0]}`,
    text: `A notebook cell:\n${fenced(source, language)}`
  };
}

/** With the cell, but without the libraries' frames, which would fill a small model's context. */
export function errorOf(cell: Cell | null): IAttachment | null {
  if (!cell || !isCodeCellModel(cell.model)) {
    return null;
  }
  const error = cell.model.outputs
    .toJSON()
    .find(output => output.output_type === 'error') as
    { ename: string; evalue: string } | undefined;
  if (!error) {
    return null;
  }
  const cause = `${error.ename}: ${error.evalue}`.replace(COLOURS, '');
  const source = fenced(cell.model.sharedModel.getSource(), 'python');
  return {
    label: `Error: ${error.ename}`,
    text: `This cell failed:\n${source}\nThe error was: ${cause}`
  };
}
