-- Trees, sorting, hashing and strings: what an interpreter does with its heap.

local function tree(depth)
  if depth == 0 then return {} end
  return { tree(depth - 1), tree(depth - 1) }
end

local function size(node)
  if node[1] then return 1 + size(node[1]) + size(node[2]) end
  return 1
end

local checksum = 0
local kept = tree(15)
for _ = 1, 60 do checksum = checksum + size(tree(12)) end

local state, numbers = 1, {}
for i = 1, 150000 do
  state = (state * 1103515245 + 12345) % 2147483648
  numbers[i] = state
end
table.sort(numbers, function(a, b) return a > b end)

local counts, words = {}, {}
for i, number in ipairs(numbers) do
  local key = "k" .. number % 40000
  counts[key] = (counts[key] or 0) + 1
  words[i] = key
end
for word in table.concat(words, " "):gmatch("%w+") do checksum = checksum + counts[word] end

local sieve = {}
for n = 2, 600000 do
  if not sieve[n] then
    checksum = checksum + n
    for multiple = n * n, 600000, n do sieve[multiple] = true end
  end
end

print(checksum + size(kept) + numbers[1000])
