"use strict";(self.rspackChunkjupyter_llm=self.rspackChunkjupyter_llm||[]).push([[1],{24(e,r,t){var o=t(25),n=t.n(o),a=t(26),i=(t.n(a))()(n());i.push([e.id,`/* The kernel sends the style of its widgets and turns, with the --llm colours. This is the frame around them. */
.jp-LLM-sidebar,
.jp-LLM-tabs,
.jp-LLM-tabs > [role='tabpanel'],
.jp-LLM-talk {
  display: flex;
  flex: 1;
  flex-direction: column;
  min-height: 0;
}

.jp-LLM-sidebar {
  min-width: var(--jp-sidebar-min-width);
  background: var(--jp-layout-color1);
  color: var(--jp-ui-font-color1);
  font-size: var(--jp-ui-font-size1);
}

.jp-LLM-sidebar [hidden] {
  display: none !important;
}

.jp-LLM-heading {
  flex: none;
  padding: 10px 10px 2px;
}

.jp-LLM-heading h2 {
  margin: 0;
  overflow: hidden;
  color: var(--jp-ui-font-color2);
  font-size: var(--jp-ui-font-size0);
  font-weight: 600;
  letter-spacing: 1px;
  text-overflow: ellipsis;
  text-transform: uppercase;
  white-space: nowrap;
}

.jp-LLM-heading p {
  margin: 8px 0 4px;
  padding: 4px 8px;
  border-left: 3px solid var(--jp-brand-color1);
  background: rgb(128 128 128 / 13%);
  font-size: 12px;
  line-height: 1.45;
  overflow-wrap: anywhere;
}

.jp-LLM-heading p:empty {
  display: none;
}

.jp-LLM-tabs > [role='tablist'] {
  display: flex;
  flex: none;
  padding: 0 4px;
  border-bottom: 1px solid var(--llm-line);
}

.jp-LLM-tabs [role='tab'] {
  flex: 1 1 auto;
  max-width: 110px;
  padding: 6px 0;
  border: 0;
  border-bottom: 2px solid transparent;
  border-radius: 0;
  background: none;
  color: var(--llm-quiet);
  font: inherit;
  cursor: pointer;
}

.jp-LLM-tabs [role='tab'][aria-selected='true'] {
  border-bottom-color: var(--llm-accent);
  color: inherit;
}

.jp-LLM-widgets {
  flex: 1;
  padding: 12px 10px;
  overflow: hidden auto;
}

.jp-LLM-tabs footer {
  flex: none;
  margin-top: auto;
  padding: 4px 5px;
  border-top: 1px solid var(--llm-line);
}

.jp-LLM-chat > .jp-LLM-widgets {
  flex: none;
  padding: 0;
}

.jp-LLM-chat .jupyter-widgets.llm-welcome {
  margin: 12px 10px 0;
}

.jp-LLM-log {
  flex: 1;
  padding: 6px 10px 0;
  overflow: hidden auto;
}

.jp-LLM-talk > [role='status']:not(:empty) {
  max-height: 30%;
  padding: 4px 10px;
  overflow-y: auto;
}

.jp-LLM-actions {
  display: flex;
  padding: 4px 5px 0;
}

.jp-LLM-actions > :last-child {
  margin-left: auto;
}

.jp-LLM-composer {
  margin: 4px 10px 10px;
  padding: 6px;
  border: 1px solid var(--llm-line);
  border-radius: 8px;
  background: var(--llm-field);
}

.jp-LLM-composer:has(textarea:focus) {
  border-color: var(--llm-accent);
}

.llm-panel .jp-LLM-composer textarea {
  display: block;
  box-sizing: border-box;
  width: 100%;
  max-height: 30vh;
  padding: 2px 4px;
  border: 0;
  outline: none !important;
  background: none;
  color: inherit;
  font: inherit;
  resize: none;
}

.jp-LLM-composer > :last-child {
  display: flex;
  justify-content: space-between;
  margin-top: 4px;
}

.jp-LLM-composer select {
  width: 80px;
  border: 0;
  background: var(--llm-field);
  color: var(--llm-quiet);
  font: inherit;
  font-size: 12px;
  cursor: pointer;
}

.jp-LLM-chips {
  max-height: 35vh;
  overflow-y: auto;
}

.jp-LLM-chips > div {
  display: flex;
  align-items: baseline;
  margin-bottom: 4px;
  padding-left: 6px;
  border-radius: 4px;
  background: var(--llm-tint);
}

.jp-LLM-chips details {
  flex: 1;
  min-width: 0;
}

.jp-LLM-chips summary {
  overflow: hidden;
  text-overflow: ellipsis;
  white-space: nowrap;
}

.jp-LLM-chips pre {
  margin: 2px 0 6px;
  white-space: pre-wrap;
  overflow-wrap: anywhere;
}

.jp-LLM-fix {
  padding: 4px 0 0
    calc(var(--jp-cell-prompt-width) + var(--jp-cell-collapser-width));
}

.jp-LLM-fix button {
  padding: 3px 10px;
  border: 1px solid var(--jp-border-color1);
  border-radius: 4px;
  background: var(--jp-layout-color1);
  color: var(--jp-content-link-color);
  font: var(--jp-ui-font-size1) var(--jp-ui-font-family);
  cursor: pointer;
}

.jp-LLM-status {
  padding: 0 6px;
  border: 0;
  background: none;
  color: var(--jp-ui-font-color1);
  cursor: pointer;
  font: var(--jp-ui-font-size1) var(--jp-ui-font-family);
}
`,""]),t.d(r,{},{A:i})},26(e){e.exports=function(e){var r=[];return r.toString=function(){return this.map(function(r){var t="",o=void 0!==r[5];return r[4]&&(t+="@supports (".concat(r[4],") {")),r[2]&&(t+="@media ".concat(r[2]," {")),o&&(t+="@layer".concat(r[5].length>0?" ".concat(r[5]):""," {")),t+=e(r),o&&(t+="}"),r[2]&&(t+="}"),r[4]&&(t+="}"),t}).join("")},r.i=function(e,t,o,n,a){"string"==typeof e&&(e=[[null,e,void 0]]);var i={};if(o)for(var p=0;p<this.length;p++){var l=this[p][0];null!=l&&(i[l]=!0)}for(var s=0;s<e.length;s++){var d=[].concat(e[s]);o&&i[d[0]]||(void 0!==a&&(void 0===d[5]||(d[1]="@layer".concat(d[5].length>0?" ".concat(d[5]):""," {").concat(d[1],"}")),d[5]=a),t&&(d[2]&&(d[1]="@media ".concat(d[2]," {").concat(d[1],"}")),d[2]=t),n&&(d[4]?(d[1]="@supports (".concat(d[4],") {").concat(d[1],"}"),d[4]=n):d[4]="".concat(n)),r.push(d))}},r}},25(e){e.exports=function(e){return e[1]}},18(e){var r=[];function t(e){for(var t=-1,o=0;o<r.length;o++)if(r[o].identifier===e){t=o;break}return t}function o(e,o){for(var n={},a=[],i=0;i<e.length;i++){var p=e[i],l=o.base?p[0]+o.base:p[0],s=n[l]||0,d="".concat(l," ").concat(s);n[l]=s+1;var c=t(d),u={css:p[1],media:p[2],sourceMap:p[3],supports:p[4],layer:p[5]};if(-1!==c)r[c].references++,r[c].updater(u);else{var f=function(e,r){var t=r.domAPI(r);return t.update(e),function(r){r?(r.css!==e.css||r.media!==e.media||r.sourceMap!==e.sourceMap||r.supports!==e.supports||r.layer!==e.layer)&&t.update(e=r):t.remove()}}(u,o);o.byIndex=i,r.splice(i,0,{identifier:d,updater:f,references:1})}a.push(d)}return a}e.exports=function(e,n){var a=o(e=e||[],n=n||{});return function(e){e=e||[];for(var i=0;i<a.length;i++){var p=t(a[i]);r[p].references--}for(var l=o(e,n),s=0;s<a.length;s++){var d=t(a[s]);0===r[d].references&&(r[d].updater(),r.splice(d,1))}a=l}}},20(e){var r={};e.exports=function(e,t){var o=function(e){if(void 0===r[e]){var t=document.querySelector(e);if(window.HTMLIFrameElement&&t instanceof window.HTMLIFrameElement)try{t=t.contentDocument.head}catch(e){t=null}r[e]=t}return r[e]}(e);if(!o)throw Error("Couldn't find a style target. This probably means that the value for the 'insert' parameter is invalid.");o.appendChild(t)}},22(e){e.exports=function(e){var r=document.createElement("style");return e.setAttributes(r,e.attributes),e.insert(r,e.options),r}},21(e,r,t){e.exports=function(e){var r=t.nc;r&&e.setAttribute("nonce",r)}},19(e){e.exports=function(e){if("u"<typeof document)return{update:function(){},remove:function(){}};var r=e.insertStyleElement(e);return{update:function(t){var o,n,a;o="",t.supports&&(o+="@supports (".concat(t.supports,") {")),t.media&&(o+="@media ".concat(t.media," {")),(n=void 0!==t.layer)&&(o+="@layer".concat(t.layer.length>0?" ".concat(t.layer):""," {")),o+=t.css,n&&(o+="}"),t.media&&(o+="}"),t.supports&&(o+="}"),(a=t.sourceMap)&&"u">typeof btoa&&(o+="\n/*# sourceMappingURL=data:application/json;base64,".concat(btoa(unescape(encodeURIComponent(JSON.stringify(a))))," */")),e.styleTagTransform(o,r,e.options)},remove:function(){var e;null===(e=r).parentNode||e.parentNode.removeChild(e)}}}},23(e){e.exports=function(e,r){if(r.styleSheet)r.styleSheet.cssText=e;else{for(;r.firstChild;)r.removeChild(r.firstChild);r.appendChild(document.createTextNode(e))}}},17(e,r,t){var o=t(18),n=t.n(o),a=t(19),i=t.n(a),p=t(20),l=t.n(p),s=t(21),d=t.n(s),c=t(22),u=t.n(c),f=t(23),h=t.n(f),m=t(24),x={};x.styleTagTransform=h(),x.setAttributes=d(),x.insert=l().bind(null,"head"),x.domAPI=i(),x.insertStyleElement=u(),n()(m.A,x),m.A&&m.A.locals&&m.A.locals}}]);